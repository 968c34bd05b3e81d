"""An agent's own state: runs, working memory, episodes and facts."""
