"""The sandbox is one plan of file access, which bubblewrap and the file tools enforce."""
