"""Collections and the index of notes: one memory over two stores. It is synchronous."""
