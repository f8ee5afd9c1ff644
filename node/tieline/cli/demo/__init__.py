"""The demo: throwaway machines with scripted agents."""
