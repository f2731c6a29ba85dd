"""`ghconv demo`, and the GitHub, the CI and the scripted model on loopback that it plays against."""
