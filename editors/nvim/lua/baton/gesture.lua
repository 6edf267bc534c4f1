-- Groups the user's keys and clicks into gestures: runs with no pause in them. A held key, a double press and a
-- sentence being typed are each one gesture. Only the times are kept, never the keys.
local M = {}

local PAUSE_MS = 700 -- A held key starts to repeat sooner than this: X11, the slowest, waits 660 ms.
local REACTION_MS = 250 -- Nobody has read anything in less time than this.
local ESCAPE = vim.keycode("<Esc>")

local began, last_key = -math.huge, -math.huge
local dismissing = false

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
	dismissing = typed == ESCAPE and (in_menu_or_dialog() or dismissing and not paused)
end

function M.watch()
	vim.on_key(on_key, vim.api.nvim_create_namespace("baton.gesture"))
end

---Whether the gesture under way began too early to be a response to something that appeared at that time.
---@param shown number
---@return boolean
function M.predates(shown)
	local under_way = M.now() - last_key < PAUSE_MS
	return under_way and began < shown + REACTION_MS
end

---Whether the newest key is an Esc that closed a menu or a dialog, or a repeat of that Esc.
---@return boolean
function M.is_dismissing()
	return dismissing
end

return M
