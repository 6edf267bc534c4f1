-- A floating window that shows what is about to happen, and takes keys.
local gesture = require("baton.gesture")
local styled = require("baton.styled")
local windows = require("baton.windows")

local api = vim.api
local M = {}

local MAX_WIDTH, SCREEN_MARGIN = 88, 6
local namespace = api.nvim_create_namespace("baton.dialog")

---@class baton.Dialog
---@field buf integer
---@field win integer
---@field origin integer The window that the user came from.
---@field shown number

---@param dialog baton.Dialog
function M.close(dialog)
	local inside = api.nvim_get_current_win() == dialog.win
	pcall(api.nvim_win_close, dialog.win, true) -- The user may have closed it.
	if inside then
		vim.fn.win_gotoid(dialog.origin)
	end
end

---@param height integer
---@return vim.api.keyset.win_config
local function centred(height)
	local width = math.max(1, math.min(MAX_WIDTH, vim.o.columns - SCREEN_MARGIN))
	height = math.max(1, math.min(height, vim.o.lines - SCREEN_MARGIN))
	local row, col = math.floor((vim.o.lines - height) / 2) - 1, math.floor((vim.o.columns - width) / 2)
	return { relative = "editor", width = width, height = height, row = row, col = col }
end

---Replaces what the dialog shows, unless it has been closed.
---@param dialog baton.Dialog
---@param lines baton.Line[]
---@param keys baton.Line They stand in the frame, so that a long text cannot push them out of sight.
function M.fill(dialog, lines, keys)
	if not api.nvim_win_is_valid(dialog.win) then
		return
	end
	api.nvim_buf_clear_namespace(dialog.buf, namespace, 0, -1)
	windows.write(dialog.buf, 0, -1, vim.tbl_map(styled.text, lines))
	styled.paint(dialog.buf, namespace, 0, lines)
	local config = centred(api.nvim_win_text_height(dialog.win, {}).all)
	config.footer = vim.list_extend(vim.list_slice(keys), { { "  " } })
	api.nvim_win_set_config(dialog.win, config)
end

---`y` closes the dialog and runs `job`. A dialog can open while the user is typing, so a stray `y` does neither.
---@param dialog baton.Dialog
---@param job function
function M.on_yes(dialog, job)
	windows.map(dialog.buf, "n", "y", "go ahead", function()
		if gesture.can_answer(dialog.shown) then
			M.close(dialog)
			job()
		end
	end)
end

---Moving to another window closes the dialog. A picker or a diff that it opens does not.
---@param dialog baton.Dialog
local function close_when_left(dialog)
	api.nvim_create_autocmd("WinEnter", {
		callback = function()
			if not api.nvim_win_is_valid(dialog.win) then
				return true
			end
			vim.schedule(function()
				if windows.showing(dialog.buf) and vim.fn.win_gettype() == "" then
					M.close(dialog)
				end
			end)
		end,
	})
end

---@param title string
---@return baton.Dialog
function M.open(title)
	windows.leave_insert_mode()
	local config = centred(1)
	config.style, config.border = "minimal", "rounded"
	config.title = (" %s "):format(styled.fit(styled.one_line(title), config.width - 2))
	local buf = windows.scratch("baton://dialog")
	local origin = api.nvim_get_current_win()
	local dialog = { buf = buf, origin = origin, shown = gesture.now(), win = api.nvim_open_win(buf, true, config) }
	vim.bo[buf].bufhidden = "wipe"
	vim.cmd([[setlocal wrap linebreak breakindent winfixbuf statuscolumn=\  winbar=]])
	for _, key in ipairs({ "q", "<Esc>" }) do
		windows.map(buf, "n", key, "cancel", function()
			M.close(dialog)
		end)
	end
	close_when_left(dialog)
	return dialog
end

return M
