-- The prompt's buffer, and what is attached to it.
local state = require("baton.state")
local status = require("baton.status")
local windows = require("baton.windows")

local api = vim.api
local M = {}

local buf ---@type integer

---@return integer
function M.buffer()
	if not (buf and api.nvim_buf_is_loaded(buf)) then
		buf = windows.scratch("baton://prompt")
	end
	return buf
end

---@return string
function M.text()
	return table.concat(api.nvim_buf_get_lines(M.buffer(), 0, -1, false), "\n")
end

function M.clear()
	vim.go.undolevels = vim.go.undolevels -- This starts a new undo step, so that `u` brings the text back.
	api.nvim_buf_set_lines(M.buffer(), 0, -1, false, {})
end

---Puts text before whatever the user has typed.
---@param text string
function M.prepend(text)
	local blank = M.text() == ""
	local lines = vim.split(text, "\n")
	api.nvim_buf_set_lines(buf, 0, blank and 1 or 0, false, lines)
	for _, win in ipairs(blank and vim.fn.win_findbuf(buf) or {}) do
		api.nvim_win_set_cursor(win, { #lines, #lines[#lines] })
	end
end

---@param attachments baton.Attachment[]
function M.attach(attachments)
	vim.list_extend(state.attachments, attachments)
	status.refresh()
end

---@return baton.Attachment[] detached
function M.detach()
	local detached = state.attachments
	state.attachments = {}
	status.refresh()
	return detached
end

---Brings back a prompt that was withdrawn or rewound, with what was attached to it.
---@param prompt baton.Prompt
function M.restore(prompt)
	M.prepend(prompt.text)
	for number, label in ipairs(prompt.attachments or {}) do
		M.attach({ { label = label, rewords = { prompt.entry, number - 1 } } })
	end
end

---An entry's id means something else in another session, so these attachments cannot follow the user there.
function M.forget_restored()
	state.attachments = vim.tbl_filter(function(attachment)
		return not attachment.rewords
	end, state.attachments)
end

return M
