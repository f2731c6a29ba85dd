"""`ghconv demo`, and the GitHub and the scripted model on loopback that it plays against."""
