"""From keys and Hydra's config groups to frozen jobs."""
