-- Looks at each Markdown file that is opened. It loads the rest of the plugin only for a likely handoff.
local M = {}

local TELLING_LINE = [[\v\c^(#+ +(hand-?off|critical context|constraints (\&|and) preferences)|\<!-- baton)]]

---Whether the server wrote this file, which then quotes models and tools.
---@param path string
local function is_artifact(path)
	if path:find("/baton/artifacts/", 1, true) then
		return true
	end
	local home = vim.env.BATON_HOME and vim.fn.resolve(vim.fs.abspath(vim.env.BATON_HOME))
	return home and vim.fs.relpath(home .. "/artifacts", vim.fn.resolve(path)) ~= nil
end

---This only decides whether the server is worth starting. The server has the last word on what a handoff is.
---@param buf integer
---@param name string In lower case.
local function may_be_handoff(buf, name)
	if not (vim.endswith(name, ".md") or vim.endswith(name, ".markdown")) then
		return false
	end
	return name:find("hand%-?off") ~= nil or #vim.fn.matchbufline(buf, TELLING_LINE, 1, "$") > 0
end

---Called when a file has been written or read, which is before its modelines run.
---@param buf integer
function M.inspect(buf)
	local path = vim.fs.normalize(vim.api.nvim_buf_get_name(buf))
	local handoff = may_be_handoff(buf, vim.fs.basename(path):lower())
	if handoff or is_artifact(path) then
		vim.bo[buf].modeline = false
	end
	if handoff and require("baton.config").program() then
		vim.b[buf].baton_handoff = true
		require("baton.task").schedule(function()
			require("baton.wiring")
			require("baton.documents").attach(buf)
		end)
	end
end

return M
