-- Two versions of a file side by side, in a tab page of their own.
local styled = require("baton.styled")
local windows = require("baton.windows")

local api = vim.api
local M = {}

---@class baton.DiffView
---@field buffers integer[]
---@field origin integer The window that the user came from.

---@param view baton.DiffView
function M.close(view)
	local inside = vim.list_contains(view.buffers, api.nvim_get_current_buf())
	for _, buf in ipairs(view.buffers) do
		pcall(api.nvim_buf_delete, buf, { force = true }) -- The user may have closed it.
	end
	if inside then
		vim.fn.win_gotoid(view.origin)
	end
end

---@param split string The modifier that says where its window goes.
---@param name string
---@param text string
---@param bar string
---@return integer buf
local function open_side(split, name, text, bar)
	local buf = windows.scratch("baton://" .. name)
	windows.write(buf, 0, -1, vim.split(text:gsub("\r?\n$", ""), "\r?\n"))
	vim.cmd(("%s sbuffer %d"):format(split, buf))
	vim.bo[buf].bufhidden = "wipe"
	vim.bo[buf].filetype = vim.filetype.match({ filename = vim.fs.basename(name) }) or ""
	vim.wo[0][0].winbar = bar
	vim.cmd.diffthis()
	return buf
end

---A key and what it does, for a window bar.
---@param key string
---@param does string
---@return string
function M.hint(key, does)
	return styled.bar_item(key, "BatonKey") .. styled.bar_item(" " .. does)
end

---@param file baton.FileDiff
---@param titles {old: string, new: string, closing?: string} `new` is a window bar, and the others are text.
---@return baton.DiffView
function M.open(file, titles)
	local view = { origin = api.nvim_get_current_win(), buffers = {} }
	local path = vim.fn.fnamemodify(file.path, ":.")
	local old_bar = styled.bar(styled.bar_item(titles.old), M.hint("q", titles.closing or "Close"))
	view.buffers[1] = open_side("tab", "before/" .. path, file.oldText, old_bar)
	local left = api.nvim_get_current_win()
	view.buffers[2] = open_side("rightbelow vertical", "after/" .. path, file.newText, " " .. titles.new)
	windows.pair(left, api.nvim_get_current_win())
	for _, buf in ipairs(view.buffers) do
		windows.map(buf, "n", "q", "close the diff", function()
			M.close(view)
		end)
	end
	vim.cmd("silent! normal! G99[c") -- Go to the first change.
	return view
end

return M
