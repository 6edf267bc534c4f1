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

---A spent quota, what Baton is doing and how full the context is, escaped for 'statusline'. It is often empty.
---@return string
function M.statusline()
	local quota, status = package.loaded["baton.quota"], package.loaded["baton.status"]
	local alert, meter = quota and quota.line() or "", status and status.line() or ""
	return alert .. (alert ~= "" and meter ~= "" and " · " or "") .. meter
end

return M
