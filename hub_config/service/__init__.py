"""The course service: the exchange's API, and the pages for students and instructors."""
