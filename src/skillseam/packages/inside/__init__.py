"""What also runs inside the sandbox, where only the standard library, `packaging` and this folder can be imported."""
