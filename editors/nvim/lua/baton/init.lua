-- The public interface. See :help baton-lua.
local M = {}

---Optional. The same as setting `vim.g.baton`.
---@param options? baton.Options
function M.setup(options)
  vim.g.baton = options or {}
  if package.loaded["baton.server"] then require("baton.server").send_settings() end
end

---What Baton is doing and how full the context is, escaped for 'statusline'. Empty until Baton is used.
---@return string
function M.statusline() return package.loaded["baton.status"] and require("baton.status").line() or "" end

return M
