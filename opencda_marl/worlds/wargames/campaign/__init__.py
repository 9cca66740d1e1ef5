"""The campaign: two armies, five objectives and fog, with the shared rules of combat."""
