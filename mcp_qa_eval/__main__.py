from mcp_qa_eval.cli import main

main()
