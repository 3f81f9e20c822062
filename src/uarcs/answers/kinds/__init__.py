"""The kinds of answer. A module here that subclasses `AnswerFormat` adds one."""
