"""What a sweep file says: its keys, the settings, profiles, plugins and the schema."""
