"""The pipeline that times and verifies a job, and the process that it runs in."""
