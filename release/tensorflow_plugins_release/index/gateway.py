# MOVED: the guard is index.guard
