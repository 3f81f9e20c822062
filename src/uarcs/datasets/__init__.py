"""Problems, their files, and grading. Only this package and those above it see answer keys."""
