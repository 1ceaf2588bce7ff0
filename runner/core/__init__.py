"""What everything else stands on: problems, devices, timelines and the contracts."""
