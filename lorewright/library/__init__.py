"""What a user sets up once and uses in many chats: settings, profiles, prompts and regex scripts."""
