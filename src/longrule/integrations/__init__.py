"""Our tasks and metrics inside other harnesses. Only the modules that a harness loads import it."""
