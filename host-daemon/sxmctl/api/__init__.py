"""HTTP: thin views of the boards' state, and the routes that change it."""
