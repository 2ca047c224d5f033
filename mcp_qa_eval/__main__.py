from mcp_qa_eval.cli.app import main

main()
