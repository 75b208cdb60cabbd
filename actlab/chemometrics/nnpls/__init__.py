"""NNPLS as a deliverable: choosing its size, its model and its plots."""
