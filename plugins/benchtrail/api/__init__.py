"""One call for each use case. The command line, the operators and the page all come through here.

Each call imports what it needs, since start-up is most of the time of a small job.
"""
