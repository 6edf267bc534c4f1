-- The public interface. See :help baton-lua.
local M = {}

---Optional. It is the same as setting `vim.g.baton`.
---@param options? baton.Options
function M.setup(options)
	vim.g.baton = options or {}
	if package.loaded["baton.server"] then
		require("baton.server").send_settings()
	end
end

---What Baton is doing and how full the context is, escaped for 'statusline'. It is empty until Baton is used.
---@return string
function M.statusline()
	if not package.loaded["baton.status"] then
		return ""
	end
	return require("baton.status").line()
end

return M
