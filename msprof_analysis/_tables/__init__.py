"""Each table of the inventory, declared once. Schemas and the table reference come from here."""
