"""Which tools a small model is offered at each step, and in what short form."""
