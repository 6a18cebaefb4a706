"""What is computed from typed tables: profiles, queries, charts and exports."""
