"""What runs keep on disk: their folders, their metadata, and the upgrade of older files."""
