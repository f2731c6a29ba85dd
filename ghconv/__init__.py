"""Every GitHub issue and pull request as a lasting conversation with an agent."""

__version__ = "0.1.0"
