description: Your default opencode model on every tier that your settings leave open.
