"""Internal. The steps of the GitHub Action, which action.yml runs one by one."""
