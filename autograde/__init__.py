"""The grader and the `blocklab` command. Private: students never see this package."""
