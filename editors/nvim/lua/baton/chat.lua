-- The chat's two windows, the conversation above the prompt, and Baton's messages to the user.
local config = require("baton.config")
local gesture = require("baton.gesture")
local input = require("baton.input")
local state = require("baton.state")
local status = require("baton.status")
local task = require("baton.task")
local transcript = require("baton.transcript")
local windows = require("baton.windows")

local api = vim.api
local M = {}

---@alias baton.Level "info"|"warning"|"error"

local PROMPT_HEIGHT, MIN_WIDTH = 5, 44
local LOG_LEVELS = { warning = vim.log.levels.WARN, error = vim.log.levels.ERROR }

local SHARED_OPTIONS = {
	breakindent = true,
	colorcolumn = "",
	cursorline = false,
	foldcolumn = "0",
	foldenable = false,
	linebreak = true,
	list = false,
	number = false,
	relativenumber = false,
	scrolloff = 0,
	signcolumn = "no",
	smoothscroll = true,
	spell = false,
	statuscolumn = " ",
	winfixbuf = true,
	winfixwidth = true,
	wrap = true,
}

local OPTIONS = {
	baton = {
		breakindentopt = "list:-1",
		concealcursor = "nc",
		conceallevel = 2,
		formatlistpat = [[^ *[-*▌┆▸▾○●✓] ]],
		winbar = "%{%v:lua.require'baton.status'.chat_bar()%}",
	},
	batonprompt = {
		completeopt = "menuone,noselect",
		winbar = "%{%v:lua.require'baton.status'.prompt_bar()%}",
		winfixheight = true,
	},
}

---What maps the keys of each buffer, by its filetype. `baton.wiring` fills it in.
---@type table<string, fun(buf: integer)>
M.map_keys = {}

---@return integer? win The conversation's window in this tab page.
function M.window()
	return windows.showing(transcript.buffer())
end

---@param win integer
---@param filetype "baton"|"batonprompt"
local function furnish(win, filetype)
	api.nvim_win_call(win, function()
		for name, value in pairs(vim.tbl_extend("error", SHARED_OPTIONS, OPTIONS[filetype])) do
			api.nvim_set_option_value(name, value, { scope = "local" })
		end
		vim.cmd([[setlocal fillchars+=eob:\ ]])
	end)
	local buf = api.nvim_win_get_buf(win)
	M.map_keys[filetype](buf)
	vim.bo[buf].filetype = filetype -- This comes last, so that the user's FileType autocommands have the final word.
end

---@return integer win
local function open_conversation()
	local options = config.get()
	local width = options.width --[[@as number]]
	if width < 1 then
		width = math.max(MIN_WIDTH, width * vim.o.columns)
	end
	local side = options.side == "left" and "left" or "right"
	return api.nvim_open_win(transcript.buffer(), false, { split = side, win = -1, width = math.floor(width) })
end

---@param focus? boolean Move to the prompt.
function M.open(focus)
	local top, bottom = M.window(), windows.showing(input.buffer())
	if not (top and bottom) then
		top = top or open_conversation()
		bottom = bottom
			or api.nvim_open_win(input.buffer(), false, { split = "below", win = top, height = PROMPT_HEIGHT })
		furnish(top, "baton")
		furnish(bottom, "batonprompt")
		windows.pair(top, bottom)
		transcript.draw()
		transcript.scroll_to_end()
	end
	if focus then
		api.nvim_set_current_win(bottom)
	end
end

---Opens the chat with the cursor at the end of the prompt, in Insert mode.
function M.start_typing()
	M.open(true)
	vim.cmd("startinsert!")
end

function M.close()
	if vim.fn.winnr("$") <= 2 then -- The last window cannot be closed.
		vim.cmd("topleft vnew")
	end
	api.nvim_win_close(assert(M.window()), true)
end

---Shows a change of `baton.state`.
function M.refresh()
	transcript.refresh()
	status.refresh()
end

---Gives the number keys to these buttons. Any earlier ones lapse.
---@param actions baton.Action[]
function M.offer(actions)
	state.offers, state.offered = actions, gesture.now()
	M.refresh()
end

---@param text string
---@param level? baton.Level
function M.notify(text, level)
	vim.notify(text, LOG_LEVELS[level] or vim.log.levels.INFO, { title = "Baton" })
end

---Tells the user. It does so in the chat when that is on show, since a long notification takes a key to dismiss.
---@param text string
---@param level? baton.Level
---@param actions? baton.Action[] Buttons, for which the chat is opened.
function M.say(text, level, actions)
	if actions then
		M.open()
		M.offer(actions)
	end
	if M.window() then
		transcript.apply({ sessionUpdate = "notice", text = text, level = level, actions = actions })
		transcript.scroll_to_end()
	else
		M.notify(text, level)
	end
end

---Tells the user why the running task ends here, and ends it.
---@param reason? string|baton.Failure
---@param level? baton.Level
---@return any
function M.fail(reason, level)
	local failure = type(reason) == "table" and reason or { message = reason }
	if failure.message then
		M.say(failure.message, level or failure.level or "error", vim.tbl_get(failure, "data", "actions"))
	end
	return task.stop()
end

return M
