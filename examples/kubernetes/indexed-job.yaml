# One run in four pods, each beside a server of its own. Needs Kubernetes 1.33 or later, and:
#   your server's image, and an image with mcp-qa-eval installed and your questions in /evals
#   a Secret `model` with the key `api-key`
#   an empty ReadWriteMany volume claim `eval-logs`
# When the Job is complete, merge the logs wherever that volume is mounted:
#   mcp-qa-eval report /logs --min-score 90% -o report.html
apiVersion: batch/v1
kind: Job
metadata:
  name: mcp-qa-eval
spec:
  completionMode: Indexed
  completions: 4  # Keep SHARDS the same.
  parallelism: 4
  backoffLimitPerIndex: 2
  podFailurePolicy:
    rules:
      # An eviction is not the shard's fault, so it uses up no retry.
      - action: Ignore
        onPodConditions:
          - type: DisruptionTarget
            status: "True"
      # Status 2 is bad set-up, which no retry mends.
      - action: FailJob
        onExitCodes:
          containerName: eval
          operator: In
          values: [2]
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      initContainers:
        - name: server
          image: registry.example.com/OWNER/server:TAG
          restartPolicy: Always  # A sidecar: it starts first, and stops when the eval ends.
          startupProbe:
            tcpSocket:
              port: 8000
            periodSeconds: 1
            failureThreshold: 120
      containers:
        - name: eval
          image: registry.example.com/OWNER/evals:TAG
          command: [sh, -c]
          args:
            - |
              shard=$((JOB_COMPLETION_INDEX + 1))
              log="$LOGS/shard-$shard.jsonl"
              # A retry pays only for the trials that are missing or errored.
              if [ -s "$log" ]; then keep=--resume; else keep=--log; fi
              mcp-qa-eval run "$QUESTIONS" --shard "$shard/$SHARDS" "$keep" "$log"
              status=$?
              # Wrong answers (status 1) are for the merged result to judge.
              [ "$status" -le 1 ] || exit "$status"
          env:
            - name: SHARDS
              value: "4"
            - name: QUESTIONS
              value: /evals
            - name: LOGS
              value: /logs
            - name: CI  # So that a missing key is an error.
              value: "true"
            - name: MCP_QA_EVAL_URL
              value: http://127.0.0.1:8000/mcp
            - name: MCP_QA_EVAL_REPEAT
              value: "10"
            - name: ANTHROPIC_API_KEY
              valueFrom:
                secretKeyRef:
                  name: model
                  key: api-key
          volumeMounts:
            - name: logs
              mountPath: /logs
      volumes:
        - name: logs
          persistentVolumeClaim:
            claimName: eval-logs
