"""Pictures of the student's own code at work, one module per topic."""
