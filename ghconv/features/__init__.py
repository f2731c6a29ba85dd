"""What ghconv does for people. Each feature keeps its tools, tasks, effects and commands in its folder."""
