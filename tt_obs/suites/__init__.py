"""EIRLI's task suites as Gymnasium environments, each with a scripted player."""
