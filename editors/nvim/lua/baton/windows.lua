-- The buffers that Baton makes for itself, and the user's windows beside the chat.
local config = require("baton.config")
local task = require("baton.task")

local api = vim.api
local M = {}

---A buffer for text that came from a model or a tool, and so must not set options.
---@param name string
---@return integer buf
function M.scratch(name)
	if vim.fn.bufexists(name) == 1 then -- `:bdelete` leaves the name taken.
		api.nvim_buf_delete(vim.fn.bufadd(name), { force = true })
	end
	local buf = api.nvim_create_buf(false, true)
	vim.bo[buf].modeline = false
	api.nvim_buf_set_name(buf, name)
	return buf
end

---Replaces lines in a buffer that the user cannot edit.
---@param buf integer
---@param first integer
---@param last integer
---@param lines string[]
function M.write(buf, first, last, lines)
	vim.bo[buf].modifiable = true
	api.nvim_buf_set_lines(buf, first, last, false, lines)
	vim.bo[buf].modifiable = false
end

---Maps a key in one buffer to run `job` as a task.
---@param buf integer
---@param mode string|string[]
---@param key string
---@param description string
---@param job function
function M.map(buf, mode, key, description, job)
	vim.keymap.set(mode, key, function()
		task.run(job)
	end, { buffer = buf, nowait = true, desc = "Baton: " .. description })
end

---@param win integer
---@param other integer
local function close_with(win, other)
	api.nvim_create_autocmd("WinClosed", {
		pattern = tostring(win),
		once = true,
		callback = vim.schedule_wrap(function()
			pcall(api.nvim_win_close, other, true) -- It may be gone, or be the last window.
		end),
	})
end

---Closing either window closes the other.
---@param first integer
---@param second integer
function M.pair(first, second)
	close_with(first, second)
	close_with(second, first)
end

---@param buf integer
---@return integer? win The window of this tab page that shows `buf`.
function M.showing(buf)
	local win = vim.fn.bufwinid(buf)
	return win ~= -1 and win or nil
end

---@param win integer
local function is_for_files(win)
	if win == 0 or vim.fn.win_gettype(win) ~= "" or vim.wo[win].winfixbuf or vim.wo[win].diff then
		return false
	end
	return vim.bo[api.nvim_win_get_buf(win)].buftype == ""
end

---@param except? integer
---@return integer? win The most recently used window that is for files.
local function editing(except)
	local recent = { api.nvim_get_current_win(), vim.fn.win_getid(vim.fn.winnr("#")) }
	for _, win in ipairs(vim.list_extend(recent, api.nvim_tabpage_list_wins(0))) do
		if win ~= except and is_for_files(win) then
			return win
		end
	end
end

---@return integer buf The buffer being edited, also while the cursor is in the chat.
function M.edited_buffer()
	return api.nvim_win_get_buf(editing() or 0)
end

---Shows a buffer beside the chat. Someone who is typing keeps their window and their cursor.
---@param buf integer
---@param focus boolean
---@return integer win
function M.show(buf, focus)
	local typing = api.nvim_get_mode().mode ~= "n"
	local win = M.showing(buf) or editing(typing and api.nvim_get_current_win() or nil)
	if not win then
		win = api.nvim_open_win(buf, false, { split = config.get().side == "left" and "right" or "left", win = -1 })
	end
	vim.fn.win_execute(win, "hide buffer " .. buf)
	if focus and not typing then
		api.nvim_set_current_win(win)
	end
	return win
end

---Waits until Insert mode has ended, so that it does not carry over into a window that is about to open.
function M.leave_insert_mode()
	vim.cmd.stopinsert()
	task.pause()
end

---Runs a program in a terminal, in a tab page of its own.
---@param command string|string[] A list runs with no shell.
---@param folder? string
---@return string? problem Why it did not start.
function M.terminal(command, folder)
	vim.cmd.tabnew()
	local started, problem = pcall(vim.fn.jobstart, command, { term = true, cwd = folder })
	if not started then
		vim.cmd.bwipeout()
		return tostring(problem)
	end
	vim.cmd.startinsert()
end

return M
