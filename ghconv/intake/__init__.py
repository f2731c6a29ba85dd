"""Takes in what happens on GitHub, by webhook, sweep or replay, and gives each event its verdict."""
