"""`sxmctl setup`: finds what is wired to each board, and which fan cools which GPU."""
