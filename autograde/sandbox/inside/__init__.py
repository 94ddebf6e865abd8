"""The only grader code that the sandbox can read. It holds no test and no reference."""
