"""How the file tools read and write the disk."""
