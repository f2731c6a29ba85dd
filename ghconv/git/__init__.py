"""Runs the `git` program, and works on its trees and commits. It knows no forge and no work tree."""
