"""Verified matrix products on any OpenCL device, and where their time goes."""
