-- Groups the user's keys and clicks into gestures: runs with no pause in them. A held key, a double press and a
-- sentence being typed are each one gesture. Only the times are kept, never the keys.
local styled = require("baton.styled")

local M = {}

local PAUSE_MS = 700 -- A held key starts to repeat sooner than this: X11, the slowest, waits 660 ms.
local REACTION_MS = 250 -- Nobody has read anything in less time than this.
local TOO_EARLY = "Not answered: you were already typing. Pause, and try again."
local ESCAPE = vim.keycode("<Esc>")

local began, last_key = -math.huge, -math.huge
local escape_is_spent = false

---@return number milliseconds
function M.now()
	return vim.uv.hrtime() / 1e6
end

local function in_command_line()
	return vim.fn.mode() == "c"
end

local function in_menu_or_dialog()
	return in_command_line() or vim.fn.pumvisible() == 1 or vim.fn.win_gettype() ~= ""
end

---@param typed string It is empty for keys that a mapping or a macro produced.
local function on_key(_, typed)
	if typed == "" then
		return
	end
	local now = M.now()
	local paused = now - last_key >= PAUSE_MS
	last_key = now
	-- A command line is one gesture, however slowly it is typed.
	if paused and not in_command_line() then
		began = now
	end
	escape_is_spent = typed == ESCAPE and (in_menu_or_dialog() or escape_is_spent and not paused)
end

function M.watch()
	vim.on_key(on_key, vim.api.nvim_create_namespace("baton.gesture"))
end

---Whether the gesture under way can be an answer to something that appeared at that time. If not, the user is told.
---@param shown number
---@return boolean
function M.can_answer(shown)
	local too_early = M.now() - last_key < PAUSE_MS and began < shown + REACTION_MS
	-- In the chat, the message would pile up under a held key.
	local message = too_early and styled.fit(TOO_EARLY, vim.v.echospace) or ""
	vim.api.nvim_echo({ { message, "BatonWarning" } }, false, {})
	return not too_early
end

---Claims the Esc that was just pressed. That fails if it, or an Esc that it repeats, has already done something.
---@return boolean
function M.claim_escape()
	local free = not escape_is_spent
	escape_is_spent = true
	return free
end

return M
