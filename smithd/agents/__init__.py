"""What puts smith inside an agent. All of it is a client of the daemon.

- For programs: `history` and `smart`, which builds on `journal`, `prompt` and `periodic`.
- For frameworks: `langgraph`, `openai_agents` and `pydantic_ai`, which share `recording`.
- For coding agents: `hook`.
- A model's summaries: `summarizing`, with the `models` that config.toml can name.
"""
