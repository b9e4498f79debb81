"""What the language emits: typed nodes in a tree of scopes, and the table of their opcodes."""
