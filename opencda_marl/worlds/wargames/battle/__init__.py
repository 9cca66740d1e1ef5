"""An abstract line-infantry wargame, played by battalions or by their commanders."""
