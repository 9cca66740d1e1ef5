"""The campaign: two armies, five objectives and fog, on the battle's rules of combat."""
