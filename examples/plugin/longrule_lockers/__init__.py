"""An example of a task and a back end outside longrule."""
