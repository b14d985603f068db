"""Work through one thread's inbox: drive the graph, resume, stop, recover."""
