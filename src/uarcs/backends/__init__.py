"""Ways to get tokens: a model in this process, or a recording of one."""
