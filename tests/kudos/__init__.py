"""An example of a feature, which thanks people. It would work unchanged as `ghconv/features/kudos/`."""
